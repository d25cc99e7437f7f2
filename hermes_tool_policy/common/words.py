"""Word counts and shorten texts for the messages of both programs."""


def counted(number: int, noun: str) -> str:
    """Put a number before a noun, in the plural if needed: `1 run`, `2 runs`."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def clip(text: str, limit: int) -> str:
    """Shorten a text to about `limit` characters: its start, how much is left out, and its end. Mask it first."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [… {len(text) - limit} characters left out …] {text[-(limit // 2) :]}"
