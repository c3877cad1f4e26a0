#include "runtime/mpi_ranks.hpp"

#include "codelets/codelet.hpp"
#include "runtime/mpi_pulse.hpp"
#include "runtime/starpu_environment.hpp"
#include "tiles/headroom.hpp"
#include "tiles/text.hpp"

#include <starpu_mpi.h>

#include <latch>

namespace tileinv {

namespace {

/// Well under the 2 GiB that one MPI message holds.
constexpr Index slice_bytes = Index{1} << 30;
enum Tag { ready_tag, header_tag };

/// An exception in a form that can be sent. The kinds are ordered so that the first cause comes first.
struct Failure {
    enum Kind { error, stop, pivot, damage, peer, none } kind = none;
    Index value = 0;
    std::array<char, 4096> message{};

    static Failure of(const std::function<void()>& work) {
        const auto with_text = [](Kind kind, Index value, const char* text) {
            Failure failure{kind, value};
            fmt::format_to_n(failure.message.data(), failure.message.size() - 1, "{}", text);
            return failure;
        };
        try {
            work();
            return {};
        } catch (const PivotFailure& failure) {
            return {pivot, failure.column};
        } catch (const DamagedTile& damaged) {
            return with_text(damage, 0, damaged.what());
        } catch (const Cancelled& cancelled) {
            return {stop, cancelled.saved() ? 1 : 0};
        } catch (const PeerFailure&) {
            return with_text(peer, static_cast<Index>(Status::internal), "another rank failed");
        } catch (...) {
            const Error cause = current_error();
            return with_text(error, static_cast<Index>(cause.status()), cause.what());
        }
    }

    [[noreturn]] void raise() const {
        if (kind == stop) {
            throw Cancelled(value != 0);
        }
        if (kind == pivot) {
            throw PivotFailure(value);
        }
        if (kind == damage) {
            throw DamagedTile(message.data());
        }
        switch (static_cast<Status>(value)) {
        case Status::bad_input: throw InputError(message.data());
        case Status::singular: throw SingularError(message.data());
        case Status::no_resources: throw ResourceError(message.data());
        default: throw Error(Status::internal, message.data());
        }
    }
};

class MpiRanks final : public Ranks {
public:
    explicit MpiRanks(MPI_Comm communicator) {
        int started = 0;
        int threading = MPI_THREAD_SINGLE;
        MPI_Initialized(&started);
        if (started != 0) {
            MPI_Query_thread(&threading);
        }
        if (threading < MPI_THREAD_MULTIPLE) {
            fail<InputError>("start MPI with MPI_Init_thread and MPI_THREAD_MULTIPLE before calling tileinv");
        }
        MPI_Comm_dup(communicator, &control_);
        MPI_Comm_dup(communicator, &panels_);
        MPI_Comm_rank(control_, &rank);
        MPI_Comm_size(control_, &count);
        if (count > 1) {
            pulse_.emplace(communicator);
        }
    }

    ~MpiRanks() override {
        MPI_Comm_free(&control_);
        MPI_Comm_free(&panels_);
    }

    void reduce(Reduction how, std::span<double> values) override { all_reduce(how, values, MPI_DOUBLE); }
    void reduce(Reduction how, std::span<Index> values) override { all_reduce(how, values, MPI_INT64_T); }

    void together(const std::function<void()>& work) override {
        const Index own_depth = ++depth_;
        const Failure failure = Failure::of(work);
        --depth_;
        if (!agreed_) {
            agree(failure, own_depth);
        }
        if (agreed_ && agreed_->depth == own_depth) {
            std::exchange(agreed_, std::nullopt)->failure.raise();
        }
        raise_if_failed();
    }

    std::shared_ptr<void> connect() override {
        together([] { const auto room = room_for_threads(1); }); // for StarPU-MPI's own
        const StarpuEnvironment environment(
            {"STARPU_MPI_GPUDIRECT=0", "STARPU_MPI_NOBIND=1", "STARPU_MPI_CACHE=0"});
        if (starpu_mpi_init_comm(nullptr, nullptr, 0, panels_) != 0) {
            fail<ResourceError>("StarPU-MPI did not start");
        }
        return {this, [this](void*) { starpu_mpi_shutdown_comm(panels_); }};
    }

    // StarPU-MPI spins while a message is pending, so a panel is handed to it only when both ends are ready.

    void send(bool valid, Block panel, std::span<const Index> swaps) override {
        const int next = (rank + 1) % count;
        std::vector<Index> header(swaps.begin(), swaps.end());
        header.push_back(valid ? 1 : 0);
        patiently([&](MPI_Request* request) {
            MPI_Irecv(nullptr, 0, MPI_BYTE, next, ready_tag, control_, request);
        });
        patiently([&](MPI_Request* request) {
            MPI_Issend(header.data(), static_cast<int>(header.size()), MPI_INT64_T, next, header_tag,
                       control_, request);
        });
        if (valid) {
            move(panel, [&](starpu_data_handle_t slice, void (*done)(void*), void* latch) {
                return starpu_mpi_issend_detached(slice, next, tag(sent_++, rank), panels_, done, latch);
            });
        }
    }

    void receive(Block panel, std::span<Index> swaps) override {
        const int previous = (rank + count - 1) % count;
        std::vector<Index> header(swaps.size() + 1);
        patiently([&](MPI_Request* request) {
            MPI_Isend(nullptr, 0, MPI_BYTE, previous, ready_tag, control_, request);
        });
        patiently([&](MPI_Request* request) {
            MPI_Irecv(header.data(), static_cast<int>(header.size()), MPI_INT64_T, previous, header_tag,
                      control_, request);
        });
        if (header.back() == 0) {
            throw PeerFailure();
        }
        // Tasks may be reading swaps that came with an earlier copy.
        if (!std::equal(swaps.begin(), swaps.end(), header.begin())) {
            std::copy_n(header.begin(), swaps.size(), swaps.begin());
        }
        move(panel, [&](starpu_data_handle_t slice, void (*done)(void*), void* latch) {
            return starpu_mpi_irecv_detached(slice, previous, tag(received_++, previous), panels_, done,
                                             latch);
        });
    }

private:
    /// A failure that all ranks know of. It passes through each `together` up to the one where it arose.
    struct Agreed {
        Failure failure;
        Index depth;
    };

    /// Every collective call starts with this, so a rank that has left some of them by an exception meets the
    /// others at their next.
    void agree(Failure own, Index depth) {
        constexpr Index all_well = std::numeric_limits<Index>::max();
        Index first =
            own.kind == Failure::none ? all_well : (depth * Failure::none + own.kind) * count + rank;
        exchange(MPI_MIN, std::span(&first, 1), MPI_INT64_T);
        if (first != all_well) {
            MPI_Bcast(&own, sizeof(own), MPI_BYTE, static_cast<int>(first % count), control_);
            agreed_ = Agreed{own, first / count / Failure::none};
        }
    }

    void raise_if_failed() const {
        if (agreed_) {
            agreed_->failure.raise();
        }
    }

    /// StarPU-MPI confuses a send and a receive that have the same peer and tag.
    starpu_mpi_tag_t tag(Index message, int sender) const { return message * count + sender; }

    template <class T>
    void all_reduce(Reduction how, std::span<T> values, MPI_Datatype type) {
        if (!agreed_) {
            agree({}, depth_);
        }
        raise_if_failed();
        exchange(how == Reduction::sum ? MPI_SUM : how == Reduction::max ? MPI_MAX : MPI_MIN, values, type);
    }

    template <class T>
    void exchange(MPI_Op operation, std::span<T> values, MPI_Datatype type) {
        patiently([&](MPI_Request* request) {
            MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), type, operation,
                           control_, request);
        });
    }

    template <class Start>
    static void move(Block panel, const Start& start) {
        for (const Span columns :
             split({0, panel.columns}, ceil_div(slice_bytes, panel.stride * size_of(panel.type)))) {
            const Block slice = panel.columns_in(columns);
            starpu_data_handle_t handle = nullptr;
            starpu_matrix_data_register(&handle, STARPU_MAIN_RAM,
                                        reinterpret_cast<std::uintptr_t>(slice.data), slice.stride,
                                        slice.rows, slice.columns, size_of(slice.type));
            starpu_data_set_sequential_consistency_flag(handle, 0);
            auto done = std::make_shared<std::latch>(1);
            // The callback owns a share, since this thread may wake before it returns.
            start(
                handle,
                [](void* latch) {
                    (*std::unique_ptr<decltype(done)>(static_cast<decltype(done)*>(latch)))->count_down();
                },
                new auto(done));
            done->wait();
            starpu_data_unregister_submit(handle);
        }
    }

    MPI_Comm control_ = MPI_COMM_NULL;
    MPI_Comm panels_ = MPI_COMM_NULL;
    Index sent_ = 0;
    Index received_ = 0;
    Index depth_ = 0; ///< of the calls of `together` that this rank is inside
    std::optional<Agreed> agreed_;
    std::optional<Pulse> pulse_;
};

} // namespace

std::unique_ptr<Ranks> make_mpi_ranks(MPI_Comm communicator) {
    return std::make_unique<MpiRanks>(communicator);
}

} // namespace tileinv
