"""Attribute access through a SamplerProxy."""

import emcee

from chainwatch.common.sampler_proxy import SamplerProxy
from support.samplers import create_gaussian_sampler


def test_proxy_overrides_attribute_without_changing_sampler():
    sampler = create_gaussian_sampler()
    proxy = SamplerProxy(sampler, {"vectorize": None})
    assert proxy.vectorize is None
    assert proxy.backend is sampler.backend
    assert sampler.vectorize is True


def test_proxy_forwards_assignment_to_sampler():
    sampler = create_gaussian_sampler()
    SamplerProxy(sampler, {}).pool = "pool"
    assert sampler.pool == "pool"


def test_proxy_is_instance_of_sampler_class():
    proxy = SamplerProxy(create_gaussian_sampler(), {})
    assert isinstance(proxy, emcee.EnsembleSampler)
    assert type(proxy) is SamplerProxy
