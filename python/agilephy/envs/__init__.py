# SPDX-License-Identifier: GPL-3.0-or-later
"""Gymnasium environments. Importing this package registers them."""

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "agilephy.envs needs Gymnasium: pip install 'agilephy[gym]'", name=error.name
    ) from error

gymnasium.register("agilephy/Link-v0", entry_point="agilephy.envs.link:LinkEnv")
