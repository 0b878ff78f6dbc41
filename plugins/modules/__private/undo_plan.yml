---
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  module: undo_plan
  short_description: Private to this collection's roles
  description: Selects the run to revert, and fails unless it can be reverted on every host.
  author: The groundcrew maintainers (!UNKNOWN)
EXAMPLES: "[]  # Only the roles call it.\n"
