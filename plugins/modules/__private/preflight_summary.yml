---
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  module: preflight_summary
  short_description: Private to this collection's roles
  description: Summarizes all clusters of the play, including those that failed, and sets the job's artifacts.
  author: The groundcrew maintainers (!UNKNOWN)
EXAMPLES: "[]  # Only the roles call it.\n"
