"""Training on an accelerator, which is simulated so that any machine can test it.

Tensors stay in main memory, but those "on the device" are marked. As on a GPU, they refuse NumPy
and other tensors' company, and they take the paths that need no compiled kernel.
"""

import inspect
from unittest import mock

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import skcross
from skcross.testing import all_estimators, make_estimator
from skcross.testing.case import PAIR, planted

DEVICE = torch.device("meta")  # only as a name
INDEXING = ("aten.index.", "aten.index_put", "aten._index_put")


def storage(tensor):
    with torch._C._DisableTorchDispatch():
        return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def is_remote(tensor):
    return getattr(storage(tensor), "is_remote", False)


def placed(tensor, remote):
    storage(tensor).is_remote = remote
    return tensor


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, func, _, args=(), kwargs=None):
        given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        remote = any(map(is_remote, given))
        # Indices may come from the CPU, but may not be on the device alone.
        if str(func).startswith(INDEXING):
            assert is_remote(given[0]) or not remote, f"{func} indexes the CPU from the device"
            given = [each for each in given if each.is_floating_point()]
        elif "embedding_bag" in str(func):
            given = given[:2]  # torch makes the offsets itself, where the input really is
        # autograd makes its zeros where the tensors really are, so only forward passes are checked.
        if remote and torch._C._current_graph_task_id() < 0 and "copy_" not in str(func):
            strays = [each for each in given if each.dim() and each.numel() and not is_remote(each)]
            assert not strays, f"{func} mixes devices"
        result = func(*args, **kwargs or {})
        if remote and "copy_" not in str(func):
            for each in tree_leaves(result):
                if isinstance(each, Tensor):
                    placed(each, True)
        return result


class Calls(TorchFunctionMode):
    def __torch_function__(self, func, _, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        remote = bool(args) and isinstance(args[0], Tensor) and is_remote(args[0])
        if remote and func in (Tensor.device.__get__, Tensor.is_cpu.__get__):
            return DEVICE if func == Tensor.device.__get__ else False
        if remote and func in (Tensor.numpy, Tensor.__array__):
            assert kwargs.get("force"), "NumPy cannot read the device"
        if func is Tensor.cpu and remote:
            return placed(args[0].clone(), False)
        if func is Tensor.to and len(args) > 1:
            if isinstance(args[1], Tensor):
                return placed(args[0].to(args[1].dtype, copy=True), is_remote(args[1]))
            if str(args[1]) == str(DEVICE):
                return args[0] if remote else placed(args[0].clone(), True)
        if str(kwargs.get("device")) == str(DEVICE):
            return placed(func(*args, **kwargs | {"device": "cpu"}).clone(), True)
        return func(*args, **kwargs)


def fit_on_the_device(model, X):
    with (
        mock.patch("skcross.neural.estimator.check_device"),
        mock.patch("skcross.base.factors.check_device"),
        Calls(),
        Operations(),
    ):
        return model.set_params(device=str(DEVICE)).fit(X)


def test_the_simulation_refuses_what_a_gpu_would():
    with Calls(), Operations():
        remote = torch.ones(2).to(DEVICE) * 2
        for mistake in (remote.numpy, lambda: remote + torch.ones(2)):
            with pytest.raises(AssertionError):
                mistake()
        assert (remote.cpu() + torch.ones(2)).numpy().tolist() == [3, 3]


NETWORKS = [kind for kind in all_estimators() if "callbacks" in inspect.signature(kind).parameters]
FORMS = {
    skcross.NSCR: {"n_layers": 1, "n_rounds": 2, "max_epochs": 2, "pooling": "pairwise"},
    skcross.SocialRegularization: {"loss": "bpr"},
    skcross.TextCF: {"joint": True},
}


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_device_gives_the_model_of_the_cpu(kind):
    data = planted(24, 9, 4)
    settings = {"max_epochs": 1, "validation_fraction": 0.3} | FORMS.get(kind, {})
    here, there = (make_estimator(kind, data).set_params(**settings) for _ in range(2))
    expected = here.fit(data.train).predict(data.train[PAIR])
    fit_on_the_device(there, data.train)
    with Calls(), Operations():  # the fitted model must have left the device
        np.testing.assert_allclose(there.predict(data.train[PAIR]), expected, atol=0.02)
