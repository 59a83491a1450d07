"""Runs an unchanged Python program with Ulna in the place of ONNX Runtime and LiteRT.

usage: python -m ulna.compat PROGRAM [ARGUMENT...]
       python -m ulna.compat -m MODULE [ARGUMENT...]

PROGRAM is a Python file, or a command that pip installed. Python's own options may come before it.
"""

import os
import shutil
import sys

from ulna.compat import install


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__, end="", file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    install()
    program = arguments[0]
    if not program.startswith("-") and not os.path.exists(program):
        # The environment's own commands come first, whether or not it is activated.
        folders = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        if command := shutil.which(program, path=folders):
            os.execv(command, arguments)
    # A new interpreter gives the program exactly the __main__, sys.argv and sys.path that it would have had.
    own_options = sys.orig_argv[1 : -len(arguments)]
    python_options = own_options[:-2] if own_options[-2:-1] == ["-m"] else []
    os.execv(sys.executable, [sys.executable, *python_options, *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
