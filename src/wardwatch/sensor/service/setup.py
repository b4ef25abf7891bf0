"""From settings to a sensor and its outputs. Whatever can be checked is checked before the first packet."""

from wardwatch.sensor.inventory.assets import read_assets
from wardwatch.sensor.outputs import Output
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.service.outlets import Announcing
from wardwatch.sensor.service.settings import Settings


def apply_site(sensor: Sensor, settings: Settings) -> None:
    """The asset list and the rules."""
    assets = read_assets(settings.assets) if settings.assets else None
    with sensor.between_batches:
        if assets is not None:
            sensor.inventory.set_assets(assets)
        sensor.policy.rules = settings.rules


def open_outputs(settings: Settings) -> dict[str, Output]:
    return {output.name: Announcing(output.open(settings.name)) for output in settings.outputs}
