#include "io/hdf5/coverage.hpp"

namespace tileinv {

namespace {

/// Steps the corner of a chunk to the next, along all axes but one. Returns false after the last.
bool advance(std::vector<hsize_t>& corner, std::size_t fixed, const std::vector<hsize_t>& chunk,
             const std::vector<hsize_t>& shape) {
    for (std::size_t axis = 0; axis < corner.size(); ++axis) {
        if (axis == fixed) {
            continue;
        }
        corner[axis] += chunk[axis];
        if (corner[axis] < shape[axis]) {
            return true;
        }
        corner[axis] = 0;
    }
    return false;
}

/// Looks on the diagonal first, where a banded matrix has its chunks.
bool has_chunk_at(hid_t dataset, std::size_t axis, hsize_t first, const std::vector<hsize_t>& chunk,
                  const std::vector<hsize_t>& shape) {
    std::vector<hsize_t> corner(shape.size());
    const auto is_written = [&] {
        hsize_t bytes = 0;
        return H5Dget_chunk_storage_size(dataset, corner.data(), &bytes) >= 0 && bytes > 0;
    };
    for (std::size_t other = 0; other < shape.size(); ++other) {
        corner[other] = std::min(first, shape[other] - 1) / chunk[other] * chunk[other];
    }
    bool found = is_written();
    std::ranges::fill(corner, 0);
    corner[axis] = first;
    do {
        found = found || is_written();
    } while (!found && advance(corner, axis, chunk, shape));
    return found;
}

} // namespace

std::array<std::vector<hsize_t>, 2> bounds_of(hid_t space) {
    std::array<std::vector<hsize_t>, 2> bounds;
    bounds.fill(std::vector<hsize_t>(std::max(H5Sget_simple_extent_ndims(space), 0)));
    H5Sget_select_bounds(space, bounds[0].data(), bounds[1].data());
    return bounds;
}

Coverage Coverage::of(hid_t dataset) {
    const h5::Id creation(H5Dget_create_plist(dataset));
    const std::vector<hsize_t> shape = h5::shape_of(dataset);
    std::vector<hsize_t> chunk = shape;
    hsize_t written = H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Dget_storage_size(dataset) == 0 ? 0 : 1;
    double all = 1;
    if (H5Pget_layout(creation) == H5D_CHUNKED) {
        H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
        H5Dget_num_chunks(dataset, h5::Id(H5Dget_space(dataset)), &written);
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            all *= static_cast<double>(
                ceil_div(static_cast<Index>(shape[axis]), static_cast<Index>(chunk[axis])));
        }
    }
    Coverage coverage(shape.size());
    coverage.has_gaps = static_cast<double>(written) < all;
    if (!coverage.has_gaps) {
        coverage.add_all(shape);
        return coverage;
    }
    // An axis is followed only to its first gap, since a gap takes the longest to confirm.
    for (std::size_t axis = 0; axis < shape.size() && written > 0; ++axis) {
        hsize_t end = 0;
        while (end < shape[axis] && has_chunk_at(dataset, axis, end, chunk, shape)) {
            end += chunk[axis];
        }
        coverage.written_[axis] = {{0, static_cast<Index>(end)},
                                   {static_cast<Index>(end + chunk[axis]), static_cast<Index>(shape[axis])}};
    }
    return coverage;
}

void Coverage::add_all(const std::vector<hsize_t>& shape) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        written_[axis].push_back({0, static_cast<Index>(shape[axis])});
    }
}

void Coverage::add_mapped(const Coverage& source, hid_t selection, hid_t region) {
    if (std::ranges::all_of(source.written_, &std::vector<Span>::empty)) {
        return;
    }
    const auto [first, last] = bounds_of(region);
    const bool whole = H5Sget_select_type(selection) == H5S_SEL_ALL;
    const std::vector<hsize_t> origin =
        whole ? std::vector<hsize_t>(source.written_.size()) : bounds_of(selection)[0];
    double box = 1;
    for (std::size_t axis = 0; axis < first.size(); ++axis) {
        box *= static_cast<double>(last[axis] - first[axis] + 1);
    }
    // Only a source that is merely moved can be followed. Any other counts for its whole region.
    const bool moved = source.has_gaps && origin.size() == first.size() &&
                       box == static_cast<double>(H5Sget_select_npoints(region));
    for (std::size_t axis = 0; axis < first.size(); ++axis) {
        const Span own{static_cast<Index>(first[axis]), static_cast<Index>(last[axis] + 1)};
        for (const Span span : moved ? source.written_[axis] : std::vector{own}) {
            written_[axis].push_back(
                span.shifted(moved ? own.begin - static_cast<Index>(origin[axis]) : 0).within(own));
        }
    }
}

std::optional<Index> Coverage::first_unwritten(std::size_t axis, Index length) const {
    std::vector<Span> spans = written_[axis];
    std::ranges::sort(spans, {}, &Span::begin);
    Index reached = 0;
    for (const Span span : spans) {
        reached = span.begin <= reached ? std::max(reached, span.end) : reached;
    }
    return reached < length ? std::optional(reached) : std::nullopt;
}

} // namespace tileinv
