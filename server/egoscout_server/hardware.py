"""The server sizes its models as a device sizes its reader."""

from egoscout.models.hardware import Hardware, find_gpu, find_hardware

__all__ = ["Hardware", "find_gpu", "find_hardware"]
