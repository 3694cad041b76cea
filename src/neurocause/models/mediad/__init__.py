"""MediAD: scan and record, fused through a mediator and front-door adjustment. Start at network.py."""
