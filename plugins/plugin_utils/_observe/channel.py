"""The interface through which the controller sends observation requests to one host."""

from __future__ import annotations

from typing import Protocol

from ...module_utils._editing.preview import EditPreview, PreviewRequest
from ...module_utils._observer import ObservationRequest, ObservationResponse, observe_host


class HostError(Exception):
    pass


class Channel(Protocol):
    become_failure: str

    def call(self, request: ObservationRequest) -> ObservationResponse:
        """Run `request` on the host. Raise HostError if the host cannot be reached."""

    def close(self) -> None:
        """Stop any process that the channel started."""


def preview_locally(requests: list[PreviewRequest]) -> list[EditPreview]:
    # Imported here, so that a run on a healthy site does not spend time loading the editors.
    from ...module_utils._transaction.previews import build_previews

    return build_previews(requests)


class LocalChannel:
    """Runs requests in the controller's process. Used if no become is needed, to avoid packaging a module."""

    become_failure = ""

    def call(self, request: ObservationRequest) -> ObservationResponse:
        return observe_host(request, preview_locally)

    def close(self) -> None:
        pass
