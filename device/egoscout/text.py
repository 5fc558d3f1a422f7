"""Text from outside, made fit to store and show."""


def one_line(value: object) -> str:
    """JSON and file names can spell half a surrogate pair, which UTF-8 cannot."""
    return "" if value is None else " ".join(str(value).encode(errors="replace").decode().replace("\0", " ").split())
