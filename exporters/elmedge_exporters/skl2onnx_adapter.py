"""Lets skl2onnx convert the estimators, alone or in a Pipeline.

Importing skl2onnx takes as long as importing scikit-learn, so registration waits until someone does import it.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


def register_converters(classifiers: Sequence[type], regressors: Sequence[type]) -> None:
    """Register estimator classes that have a `model_` once fitted, now or when skl2onnx is imported."""

    def register() -> None:
        from elmedge_exporters.onnx.skl2onnx_converter import register_now

        register_now(classifiers, regressors)

    if "skl2onnx" in sys.modules:
        register()
    else:
        sys.meta_path.insert(0, _AfterImport("skl2onnx", register))


class _AfterImport:
    """An import hook that calls `action` once the package `name` has been imported, and then removes itself."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_then_act(module: ModuleType) -> None:
                execute(module)
                # Some loaders serve many modules.
                if module.__name__ == name and self in sys.meta_path:
                    sys.meta_path.remove(self)
                    self._action()

            spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]
        return spec
