# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that name a daemon's files, for the module that reads them and the one that edits them."""

from __future__ import annotations


class ModuleDocFragment:
    DHCP = r"""
options:
  dhcpd:
    description: Config files of ISC dhcpd. Specifying any file disables discovery.
    type: list
    elements: path
    default: []
  kea:
    description: Config files of Kea.
    type: list
    elements: path
    default: []
  dnsmasq:
    description: Config files or directories of one dnsmasq instance.
    type: list
    elements: path
    default: []
"""

    DNS = r"""
options:
  named:
    description: BIND's main config file. By default, the running daemon's.
    type: list
    elements: path
    default: []
  dnsmasq:
    description: Config files or directories of one dnsmasq instance.
    type: list
    elements: path
    default: []
"""
