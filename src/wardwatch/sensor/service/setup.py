"""From settings to a sensor and its outputs. Whatever can be checked is checked before the first packet."""

from wardwatch.inventory.assets import Assets
from wardwatch.inventory.rules import check_names
from wardwatch.outputs import Output
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.service.outlets import Announcing
from wardwatch.sensor.service.settings import Settings


def site_assets(settings: Settings) -> Assets | None:
    """The asset list, which must hold whatever the rules name."""
    assets = None
    if settings.assets:
        from wardwatch.inventory.asset_file import read_assets  # Polars is slow to load

        assets = read_assets(settings.assets)
    check_names(settings.rules, assets)
    return assets


def apply_site(sensor: Sensor, settings: Settings) -> None:
    """The asset list and the rules."""
    assets = site_assets(settings)
    with sensor.between_batches:
        if assets is not None:
            sensor.inventory.set_assets(assets)
        sensor.policy.rules = settings.rules


def open_outputs(settings: Settings) -> dict[str, Output]:
    return {output.name: Announcing(output.open(settings.name)) for output in settings.outputs}
