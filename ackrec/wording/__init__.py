"""What learners read, in their own language."""

from ackrec.wording.catalogue import Catalogue, Language, Translations, english

__all__ = ["Catalogue", "Language", "Translations", "english"]
