from tests.notify.conftest import me

__all__ = ["me"]
