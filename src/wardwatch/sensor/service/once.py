"""A run over files. They can be read again, so nothing is queued, and an output that fails ends the run."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from wardwatch.sensor.events import Incident, Notice
from wardwatch.sensor.pipeline import Sensor
from wardwatch.sensor.service.settings import Settings
from wardwatch.sensor.service.setup import apply_site, open_outputs

_BATCH = 200


def run_once(sensor: Sensor, settings: Settings, show: Callable[[int], object]) -> Iterator[Incident | Notice]:
    """Each incident as it closes, and notices. What came before any damage in a file is stored and sent too."""
    apply_site(sensor, settings)
    outputs = open_outputs(settings)
    unsent: list[Incident | Notice] = []

    def send() -> None:
        events, unsent[:] = list(unsent), []
        for output in outputs.values() if events else ():
            output.send(events)

    with ExitStack() as ending:
        for output in outputs.values():
            ending.enter_context(closing(output))
        if settings.store:
            from wardwatch.sensor.service.link import StoreLink

            link = ending.enter_context(closing(StoreLink(settings.store, settings.name)))
            link.steer(sensor)
            outputs = {"store": link, **outputs}
            ending.callback(link.save, sensor, is_last=True)
        ending.callback(send)
        for event in sensor.events(show):
            if isinstance(event, Notice) or event.state == "closed":
                unsent.append(event)
                if len(unsent) == _BATCH:
                    send()
                yield event
