"""Takes secrets out of text that is to be stored or shown. The traced process uses it too."""

from devfix.common.redaction.known import REDACTED, Secrets

__all__ = ["REDACTED", "Secrets"]
