---
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  module: preflight_observe
  short_description: Private to this collection's roles
  description: >-
    Builds the plan, collects evidence and evaluates the checks. It is called in a loop over the hosts, and the last
    iteration does the work.
  author: The groundcrew maintainers (!UNKNOWN)
EXAMPLES: "[]  # Only the roles call it.\n"
