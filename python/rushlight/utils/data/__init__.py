"""Datasets, the orders in which to visit them, and `DataLoader`, which makes batches of them."""

from rushlight.utils.data import distributed as distributed
from rushlight.utils.data._utils.collate import default_collate as default_collate
from rushlight.utils.data._utils.collate import default_convert as default_convert
from rushlight.utils.data._utils.worker import get_worker_info as get_worker_info
from rushlight.utils.data.dataloader import DataLoader as DataLoader
from rushlight.utils.data.dataset import *
from rushlight.utils.data.distributed import DistributedSampler as DistributedSampler
from rushlight.utils.data.sampler import *
