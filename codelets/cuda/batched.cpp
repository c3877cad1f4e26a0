#include "codelets/cuda/batched.hpp"

#include "codelets/cuda/stream.hpp"

namespace tileinv::cuda {

void invert_members(Block members) {
    const auto n = static_cast<int>(members.rows);
    const auto count = static_cast<int>(members.columns / n);
    const Index member_bytes = members.bytes() / count;
    const Libraries& lib = libraries();
    Stream stream(cudaStreamPerThread);
    const auto move = [&](void* to, const void* from, Index bytes) {
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy a stack");
    };

    const DeviceMemory values = allocate(2 * members.bytes());
    std::vector<std::byte*> places(2 * Index{count});
    for (Index index = 0; index < std::ssize(places); ++index) {
        places[index] = values.get() + index * member_bytes;
    }
    const Index places_bytes = std::ssize(places) * Index{sizeof(void*)};
    const DeviceMemory lists = allocate(places_bytes + Index{sizeof(int)} * count * (n + 1));
    int* statuses = reinterpret_cast<int*>(lists.get() + places_bytes);
    int* pivots = statuses + count;
    move(lists.get(), places.data(), places_bytes);
    move(values.get(), members.data, members.bytes());
    dispatch(members.type, [&]<class T>(T) {
        auto* const* factors = reinterpret_cast<Native<T>**>(lists.get());
        check(routine<T>(lib.cublasSgetrfBatched, lib.cublasDgetrfBatched, lib.cublasCgetrfBatched,
                         lib.cublasZgetrfBatched)(stream.cublas(), n, factors, n, pivots, statuses, count),
              "factor a stack");
        check(routine<T>(lib.cublasSgetriBatched, lib.cublasDgetriBatched, lib.cublasCgetriBatched,
                         lib.cublasZgetriBatched)(stream.cublas(), n, factors, n, pivots, factors + count, n,
                                                  statuses, count),
              "invert a stack");
    });
    std::vector<int> zero_pivots(count);
    move(members.data, places[count], members.bytes());
    move(zero_pivots.data(), statuses, Index{sizeof(int)} * count);
    stream.wait();
    for (Index member = 0; member < count; ++member) {
        if (zero_pivots[member] != 0) {
            set_entry(members, 0, member * n, NAN);
        }
    }
}

} // namespace tileinv::cuda
