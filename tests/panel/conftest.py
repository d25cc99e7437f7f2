from tests.answers.conftest import demo, me

__all__ = ["demo", "me"]
