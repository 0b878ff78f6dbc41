"""The steps of an install in order, with their titles."""

from __future__ import annotations

from ...module_utils import _ports

CONFIG = "config"
PLATFORM = "platform"
MACHINE = "machine"
ADDRESS = "address"
BOOT = "boot"
NETWORK = "network"
NAMES = "names"
TIME = "time"
IMAGES = "images"
IGNITION = "ignition"
API = "api"
INGRESS = "ingress"
STEPS = {
    CONFIG: "The installer accepts its files",
    PLATFORM: "The platform is ready for the cluster",
    MACHINE: "The machines meet the node requirements",
    ADDRESS: "Nodes get their addresses",
    BOOT: "Nodes find their boot files",
    NETWORK: "The machine network carries their traffic",
    NAMES: "Names resolve",
    TIME: "Clocks are synchronized",
    IMAGES: "Nodes can pull the release",
    IGNITION: "Nodes fetch their Ignition config",
    API: "Clients reach the API",
    INGRESS: "Clients reach the routers",
}
STEP_OF_PORT = {_ports.IGNITION: IGNITION, _ports.API: API, _ports.HTTPS: INGRESS, _ports.HTTP: INGRESS}
PORT_STEPS = (IGNITION, API, INGRESS)
PROVED = "proved"
PARTIAL = "partial"
UNSEEN = "unseen"
BROKEN = "broken"
