---
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  module: repair_outcome
  short_description: Private to this collection's roles
  description: Reports the result of an editing module.
  author: The groundcrew maintainers (!UNKNOWN)
EXAMPLES: "[]  # Only the roles call it.\n"
