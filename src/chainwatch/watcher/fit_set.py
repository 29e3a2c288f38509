"""Which fits are watched. Under ``--each``, they come and go with their files."""

import os
from contextlib import suppress
from typing import NamedTuple

from chainwatch.sources.fit_locator import FitLocation, FitLocator, locate_groups
from chainwatch.watcher.config import WatchConfig
from chainwatch.watcher.fit_factory import FitFactory
from chainwatch.watcher.fit_watcher import FitWatcher


class FitSet:
    """A fixed set of fits."""

    def __init__(self, fits: list[FitWatcher]) -> None:
        self.fits = {fit.location.name: fit for fit in fits}
        self.directories: set[str] = set()  # in which further fits may appear

    @property
    def is_bounded(self) -> bool:
        """Whether the number of fits is known."""
        return True

    @property
    def is_complete(self) -> bool:
        """Whether all expected fits are present."""
        return True

    def scan_fits(self) -> None:
        """Update `fits` from the file system."""


class _GroupListing(NamedTuple):
    file_version: tuple[int, int] | None  # the size and modification time
    locations: list[FitLocation]


class ScannedFitSet(FitSet):
    """The fits in files, directories and glob patterns, and in the groups of each file."""

    def __init__(self, locator: FitLocator, factory: FitFactory, config: WatchConfig) -> None:
        super().__init__([])
        self._locator = locator
        self._factory = factory
        self._config = config
        self._is_open = False
        self._is_first_scan = True
        self._group_listings: dict[str, _GroupListing] = {}  # by path
        self.scan_fits()

    @property
    def is_bounded(self) -> bool:
        return not self._is_open or self._config.expected_count is not None

    @property
    def is_complete(self) -> bool:
        return self.is_bounded and len(self.fits) >= (self._config.expected_count or 1)

    def scan_fits(self) -> None:
        try:
            listing = self._locator.scan_paths()
        except OSError:
            if self._is_first_scan:
                raise
            return  # a failed listing must not remove any fit
        self._is_open = listing.is_open
        self.directories = listing.directories
        self._group_listings = {path: self._list_groups(path) for path in listing.paths}
        locations = [item for groups in self._group_listings.values() for item in groups.locations]
        self.fits = {
            location.name: self.fits.get(location.name)
            or self._factory.create_separate_fit(location, is_new=not self._is_first_scan)
            for location in locations
        }
        self._is_first_scan = False

    def _list_groups(self, path: str) -> _GroupListing:
        """A script that begins another group changes the file while the known ones are idle."""
        listing = self._group_listings.get(path)
        if self._config.groups is not None:
            return listing or _GroupListing(None, [FitLocation(path)])
        if listing and all(self.fits[location.name].is_growing for location in listing.locations):
            return listing
        absolute_path = self._locator.resolve_path(path)
        file_version = None
        with suppress(OSError):
            status = os.stat(absolute_path)
            file_version = (status.st_size, status.st_mtime_ns)
        if listing and listing.file_version == file_version:
            return listing
        previous_locations = listing.locations if listing else []
        return _GroupListing(file_version, locate_groups(path, absolute_path, previous_locations))
