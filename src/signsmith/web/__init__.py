"""The web app: pages for researchers, auditors and clinicians, and a JSON API. It loads nothing from another host."""

from signsmith.extras import require_extra

require_extra("web")
