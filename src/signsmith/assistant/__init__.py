"""DERM-RAG: answers from the user's own literature, each claim cited and checked. It never sees an image."""

from signsmith.extras import require_extra

require_extra("assistant")
