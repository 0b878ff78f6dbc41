"""vSphere administration commands. They run on the simulator's host and share no code with the product."""

import base64
import json
import os
import urllib.request
from pathlib import Path

from pyVim.connect import Connect
from pyVmomi import vim

settings = json.loads(Path("/etc/vcenter/simulator.json").read_text())
# A negative port means plain HTTP.
content = Connect("127.0.0.1", -8989, settings["User"], settings["Password"], version="vim.version.version11").content
find = content.searchIndex.FindByInventoryPath


def add_vm(name, ignition, folder="/DC0/vm", mac="52:54:00:00:ee:ee", uuid="TRUE", cpus=4, on=False):
    device = vim.vm.device
    network = device.VirtualEthernetCard.NetworkBackingInfo(deviceName="VM Network")
    nic = device.VirtualVmxnet3(key=-1, macAddress=mac, addressType="manual", backing=network)
    controller = device.ParaVirtualSCSIController(key=1000, busNumber=0, sharedBus="noSharing")
    disk_backing = device.VirtualDisk.FlatVer2BackingInfo(fileName="", diskMode="persistent")
    disk = device.VirtualDisk(key=-2, controllerKey=1000, unitNumber=0, capacityInKB=120 << 20, backing=disk_backing)
    spec = vim.vm.ConfigSpec(name=name, guestId="otherGuest", version="vmx-19", numCPUs=cpus, memoryMB=16384)
    spec.files = vim.vm.FileInfo(vmPathName=f"[LocalDS_0] {os.urandom(4).hex()}")
    spec.deviceChange = [
        device.VirtualDeviceSpec(operation="add", device=hardware) for hardware in (nic, controller, disk)
    ]
    spec.deviceChange[-1].fileOperation = "create"
    options = {"disk.EnableUUID": uuid, "guestinfo.ignition.config.data": ignition}
    spec.extraConfig = [vim.option.OptionValue(key=key, value=value) for key, value in options.items() if value]
    info = find(folder).CreateVM_Task(spec, find("/DC0/host/DC0_C0").resourcePool).info
    assert not info.error, info.error
    if on:
        info.result.PowerOnVM_Task()


def tag(path, category, name):
    """Create the tag `name` in `category`, and attach it to the object at the inventory path `path`."""

    def call_api(endpoint, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:8989/rest/com/vmware/cis{endpoint}", data, headers)
        return json.loads(urllib.request.urlopen(request).read() or "{}").get("value")

    headers = {"Authorization": b"Basic " + base64.b64encode(f"{settings['User']}:{settings['Password']}".encode())}
    headers = {"vmware-api-session-id": call_api("/session", {})}
    category_ids = {call_api(f"/tagging/category/id:{key}")["name"]: key for key in call_api("/tagging/category") or []}
    category_id = category_ids.get(category) or call_api("/tagging/category", {"create_spec": {"name": category}})
    tag_id = call_api("/tagging/tag", {"create_spec": {"name": name, "category_id": category_id}})
    target = find(path)
    object_id = {"id": target._moId, "type": target._wsdlName}
    call_api(f"/tagging/tag-association/id:{tag_id}?~action=attach", {"object_id": object_id})
