"""The exact search on an NVIDIA GPU. Importing this needs CuPy: call `require_device` first."""
