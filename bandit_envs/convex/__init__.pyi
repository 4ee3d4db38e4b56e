from .costs.base import Cost as Cost
from .costs.distance import LowerBound as LowerBound
from .costs.distance import Norm as Norm
from .costs.distance import Quadratic as Quadratic
from .costs.function import Function as Function
from .costs.ridge import Absolute as Absolute
from .costs.ridge import Hinge as Hinge
from .costs.ridge import Linear as Linear
from .costs.ridge import Logistic as Logistic
from .costs.ridge import LogWealth as LogWealth
from .costs.ridge import Squared as Squared
from .domains.base import Constraints as Constraints
from .domains.base import Domain as Domain
from .domains.ellipsoid import Ellipsoid as Ellipsoid
from .domains.polytope import Polytope as Polytope
from .domains.simple import Ball as Ball
from .domains.simple import Box as Box
from .domains.simple import Simplex as Simplex
from .hindsight.certificate import CertificateError as CertificateError
from .layers import ConvexLayer as ConvexLayer
from .round import ConvexDescription as ConvexDescription
from .smoothing import latest_cost as latest_cost
from .smoothing import one_point_gradient as one_point_gradient
from .smoothing import smoothed_cost as smoothed_cost

IDS: dict[str, str]
