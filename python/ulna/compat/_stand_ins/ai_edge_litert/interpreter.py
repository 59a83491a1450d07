from ulna.compat._litert.delegates import Delegate, load_delegate
from ulna.compat._litert.interpreter import (
    Interpreter,
    InterpreterWithCustomOps,
    OpResolverType,
    SignatureRunner,
)
