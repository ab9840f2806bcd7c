"""Estimators from their names and the options."""

import inspect
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline

from skcross.cli.model_names import model_class
from skcross.data.catalogue import check_domain
from skcross.preprocessing import EventWeights, MinInteractions, MinRating


def build_models(names: Iterable[str], side: dict[str, Any], options: Namespace) -> dict[str, Any]:
    """Make each named model, with whichever of the side data and settings it takes."""
    shared = {"target": options.target, "random_state": options.seed, **side}
    if options.min_rating != "auto":
        shared["min_rating"] = options.min_rating
    if options.event_weights:
        shared["event_weights"] = options.event_weights
    if sys.stderr.isatty() and not options.quiet and options.command == "fit":
        shared["verbose"] = True
    layers = {name: _layers(name, side) for name in names}
    _check_settings({layer for each in layers.values() for layer in each}, options)

    models = {}
    for name, each in layers.items():
        model = None
        for layer in reversed(each):
            accepted = _parameters(layer)
            values = {key: value for key, value in shared.items() if key in accepted}
            # What is set for one model wins over what is set for all.
            for setting in sorted(options.settings, key=lambda setting: bool(setting.model)):
                if setting.model in {None, layer, name} and setting.name in accepted:
                    values[setting.name] = setting.value
            if model is not None:
                values[_wrapped_parameter(layer)] = model
            model = model_class(layer)(**values)
        models[name] = _with_steps(model, each, options)
    return models


def check_used(names: list[str], side: dict[str, Any], kinds: Iterable[str]) -> None:
    """Refuse any of these `kinds` of side data that none of the models would look at."""
    layers = [layer for name in names for layer in _layers(name, side)]
    for kind in kinds:
        if not any(kind in _parameters(layer) for layer in layers):
            raise ValueError(
                f"--{kind.replace('_', '-')} is of no use to {', '.join(names)}. Leave it out, or "
                "choose a model that takes it."
            )


def check_target(target: str | None, table: pd.DataFrame, side: dict[str, Any]) -> None:
    """Refuse a target that neither the interactions nor a catalogue can give items to."""
    tables = [table, *(side[name] for name in ("item_features", "item_tags") if name in side)]
    if target is not None and all("domain" in each.columns for each in tables):
        check_domain(target, dict.fromkeys(x for each in tables for x in each["domain"].unique()))


def _parameters(layer: str) -> list[str]:
    return list(inspect.signature(model_class(layer)).parameters)


def _wrapped_parameter(layer: str) -> str:
    return next((name for name in _parameters(layer) if name in {"estimator", "matcher"}), "")


def _layers(name: str, side: dict[str, Any]) -> list[str]:
    """Return the models of a name from the outermost in, with a default for an empty wrapper."""
    layers = name.split(":")
    for layer in layers[:-1]:
        if not _wrapped_parameter(layer):
            raise ValueError(f"{layer} does not wrap another model, so {name!r} means nothing.")
    matcher = "esamatcher" if "encyclopedia" in side else "lexicalmatcher"
    default = {"estimator": "als", "matcher": matcher}.get(_wrapped_parameter(layers[-1]))
    return [*layers, default] if default else layers


def _check_settings(layers: set[str], options: Namespace) -> None:
    for setting in options.settings:
        meant = layers.intersection(setting.model.split(":")) if setting.model else layers
        if not meant:
            raise ValueError(f"--param names the model {setting.model}, which is not in use.")
        if not any(setting.name in _parameters(layer) for layer in meant):
            offers = "; ".join(
                f"{layer} has {', '.join(_parameters(layer)) or 'none'}" for layer in sorted(meant)
            )
            raise ValueError(f"There is no parameter {setting.name!r}: {offers}.")


def _with_steps(model: Any, layers: list[str], options: Namespace) -> Any:
    steps: list[Any] = []
    if options.event_weights and not any("event_weights" in _parameters(each) for each in layers):
        steps.append(EventWeights(options.event_weights))
    if isinstance(options.min_rating, float) and options.command == "fit":
        steps.append(MinRating(options.min_rating))
    if max(options.min_per_user, options.min_per_item) > 1:
        steps.append(MinInteractions(options.min_per_user, options.min_per_item))
    return make_pipeline(*steps, model) if steps else model
