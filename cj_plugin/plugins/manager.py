"""Plugin discovery and loading."""

from __future__ import annotations

import os
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING

import pluggy

from cj_plugin import hookspecs
from cj_plugin.errors import UserError
from cj_plugin.plugins import core

if TYPE_CHECKING:
    from cj_plugin.plugins.dispatcher import HookDispatcher

DISTRIBUTION = "cj-plugin"
ALLOW_LIST_VARIABLE = "CJ_ALLOWED_PLUGINS"


def create_manager(*plugins: object) -> pluggy.PluginManager:
    """Return a manager with the core and `plugins`, without the installed plugins."""
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    manager.register(core, "core")
    for plugin in plugins:
        manager.register(plugin, getattr(plugin, "__name__", type(plugin).__name__))
    manager.check_pending()
    return manager


def is_bundled(entry: EntryPoint) -> bool:
    """Return whether the plugin of `entry` is part of cj-plugin, and therefore always loaded."""
    return entry.dist is not None and entry.dist.name == DISTRIBUTION


@cache
def find_entry_points() -> list[EntryPoint]:
    """Return the installed plugins' entry points, sorted by name, without importing them."""
    return sorted(entry_points(group=hookspecs.PROJECT), key=lambda entry: entry.name)


@cache
def load_installed_manager() -> pluggy.PluginManager:
    """Return a manager with the core, the bundled plugins, and those that the allow-list permits.

    Raises `UserError` if a plugin cannot load, since it may implement a stopping condition.
    """
    entries = find_entry_points()
    bundled_entries = [entry for entry in entries if is_bundled(entry)]
    external_entries = [entry for entry in entries if not is_bundled(entry)]
    if (allow_list := os.environ.get(ALLOW_LIST_VARIABLE)) is not None:
        allowed_names = {name.strip() for name in allow_list.split(",")} - {""}
        if missing_names := allowed_names - {entry.name for entry in entries}:
            raise UserError(
                f"{ALLOW_LIST_VARIABLE} names {', '.join(sorted(missing_names))}: not installed."
            )
        external_entries = [entry for entry in external_entries if entry.name in allowed_names]
    manager = create_manager()
    for entry in bundled_entries + external_entries:
        try:
            manager.register(entry.load(), entry.name)
            manager.check_pending()
        except (Exception, SystemExit) as error:
            raise UserError(
                f"Plugin {entry.name} could not be loaded ({type(error).__name__}: {error}). "
                f"Repair it, uninstall it, or leave it out of {ALLOW_LIST_VARIABLE}."
            ) from error
    return manager


@cache
def load_plugins() -> HookDispatcher:
    """Return the dispatcher for the installed plugins' hooks."""
    from cj_plugin.plugins.dispatcher import HookDispatcher

    return HookDispatcher(load_installed_manager())
