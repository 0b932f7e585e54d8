"""Serves `module:attribute` of this folder with granian, whose options come as JSON."""

import json
import sys

from granian import Granian
from granian.log import LogLevels

if __name__ == "__main__":
    Granian(sys.argv[1], log_level=LogLevels.error, **json.loads(sys.argv[2])).serve()
