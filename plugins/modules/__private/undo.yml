---
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  module: undo
  short_description: Private to this collection's roles
  description: Reverts one run's changes on one host.
  author: The groundcrew maintainers (!UNKNOWN)
EXAMPLES: "[]  # Only the roles call it.\n"
