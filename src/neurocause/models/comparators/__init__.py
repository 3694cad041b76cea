"""The methods that the MediAD paper compares itself with. docs/methods.md says where ours differ."""
