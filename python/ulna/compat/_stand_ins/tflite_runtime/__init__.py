"""Ulna, under LiteRT's former name."""

import pkgutil

__version__ = "2.14.0"

# Where the real package is installed too, its modules that do not run models stay importable.
__path__ = pkgutil.extend_path(__path__, __name__)
