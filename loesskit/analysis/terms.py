"""Each smooth's own settings: those of the call, with the options in its `lo()` on top."""

from dataclasses import fields, replace

from loesskit.design.terms import Smooth
from loesskit.errors import LoessError, check_keywords
from loesskit.settings import SIZE_OPTIONS, Settings, window_size

# Options that concern the whole model. All others can be set for one smooth.
SHARED = ("family", "iterations", "errors", "weight_type", "by", "missing", "progress", "quantile")
_DATA = ("weights", "exposure", "cluster")
_INTERNAL = ("measure", "size", "preset", "given")


def term_settings(smooth: Smooth, settings: Settings) -> Settings:
    if not (options := dict(smooth.options)):
        return settings
    if shared := [name for name in options if name in SHARED + _DATA]:
        raise LoessError(
            f"{shared[0]}= concerns the whole model, so give it to loess and not to {smooth.name}."
        )
    own = [field.name for field in fields(Settings) if field.name not in SHARED + _INTERNAL]
    check_keywords(options, [*SIZE_OPTIONS, *own])
    sizes = {name: options.pop(name) for name in SIZE_OPTIONS if name in options}
    learns = isinstance(options.get("feature_weights"), str)
    if sizes or (learns and settings.is_automatic):
        options["measure"], options["size"] = window_size(sizes, learns)
    return replace(settings, **options)
