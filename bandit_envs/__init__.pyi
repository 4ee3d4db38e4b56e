from .core.ledger import Score as Score
from .core.round import Description as Description
from .envs.interface import declare as declare
from .envs.interface import describe as describe
from .envs.interface import score as score
from .repeated import parallel_env as parallel_env
