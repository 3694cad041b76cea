"""What an evaluation makes of its trials: tables, probes, the audit and explanations."""
