---
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  module: diagnose
  short_description: Private to this collection's roles
  description: Reads the logs on the host that stores them, and reports the root cause.
  author: The groundcrew maintainers (!UNKNOWN)
EXAMPLES: "[]  # Only the roles call it.\n"
