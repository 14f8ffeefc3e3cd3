"""confsets inside R. The R package reaches `server` through reticulate, or through rpy2 after `expose`."""

from confsets.rbridge.rpy2_host import expose, from_r, to_r

__all__ = ["expose", "from_r", "to_r"]
