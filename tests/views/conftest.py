from tests.views.chromium import browser, visit

__all__ = ["browser", "visit"]
