---
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  module: preflight_hosts
  short_description: Private to this collection's roles
  description: Lists the hosts that a role must connect to.
  author: The groundcrew maintainers (!UNKNOWN)
EXAMPLES: "[]  # Only the roles call it.\n"
