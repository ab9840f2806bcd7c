from .public import load_lastfm as load_lastfm
from .storage import load_table as load_table
from .synthetic import make_cross_domain as make_cross_domain
