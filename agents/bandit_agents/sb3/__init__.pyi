from .adapter import VecEnvAdapter as VecEnvAdapter
from .agent import SB3Agent as SB3Agent
from .callbacks import RegretCallback as RegretCallback
from .connection import connect as connect
from .policy import SymmetricPolicy as SymmetricPolicy
from .training import train as train
from .vec_env import BanditVecEnv as BanditVecEnv
from .vec_env import make_vec_env as make_vec_env
