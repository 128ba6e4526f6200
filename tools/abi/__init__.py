"""The ABI tables: how they are made from NVIDIA's releases, compared, and turned into code."""
