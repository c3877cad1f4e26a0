#include "runtime/planner/simulation.hpp"

#include "codelets/int8/plan.hpp"
#include "runtime/planner/merged_tiles.hpp"
#include "runtime/schedule.hpp"

namespace tileinv {

namespace {

using Medium = Workload::Medium;

double host_rate(const Machine& machine) {
    return machine.profile.host_bytes_a_core * std::min(machine.cpus, 64);
}
/// Each core takes some rows of a column at a time, so short columns are slower.
double pass_rate(const Machine& machine, const Shape& shape) {
    const auto rows = static_cast<double>(shape.height());
    return machine.profile.pass_share * host_rate(machine) * rows /
           (rows + machine.profile.short_column_rows);
}
double card_rate(const Machine& machine) { return machine.gpus[0].rates.memory_bytes / 2; }
double first_touch(const Machine& machine) { return machine.profile.first_touch_share * host_rate(machine); }

/// A pass over memory beside other work, of which `pinning_seconds` slow the pass down.
double side_by_side(double pass, double other, double pinning_seconds) {
    return std::max(pass, other) + 0.4 * std::min(pass, pinning_seconds);
}

/// The seconds that a flop takes on a GPU.
struct Pace {
    double product;
    double triangle = 0;

    Pace(const Profile& profile, const StreamSetup& setup, Index rows)
        : product(of(profile, setup, {rows, setup.width, setup.width})) {
        // Each halving of a triangle does half of what is left as products.
        double share = 1;
        for (Index depth = setup.width; depth > leaf_width; share /= 2) {
            depth = round_up(depth / 2, plane_vector_unit);
            triangle += share / 2 * of(profile, setup, {std::min(rows, 2 * setup.width), depth, depth});
        }
        triangle += share * profile.leaf_slowdown * setup.rates.native_seconds(1, 1, 1, setup.type) / 2;
    }

    static double of(const Profile& profile, const StreamSetup& setup, ProductShape shape) {
        const auto [m, n, k] = shape;
        return std::min(setup.rates.native_seconds(m, n, k + 60, setup.type),
                        profile.int8_slowdown * int8_seconds(setup, shape)) /
               product_flops(m, n, k);
    }
};

class Clock final : public Executor {
public:
    Clock(const Workload& workload, const Machine& machine, const Plan& plan)
        : workload_(workload), machine_(machine), profile_(machine.profile), plan_(plan),
          lanes_(plan.ranks * (plan.gpus.size() + 1) * lane_count) {
        // A panel's rows above and below its diagonal are separate products.
        const Index rows =
            ceil_div(workload.shape.band_rows(plan.width), workload.shape.is_product() ? 1 : 2);
        for (const Plan::Device& gpu : plan.gpus) {
            paces_.emplace_back(profile_, gpu.setup, rows);
        }
    }

    void submit(Task task) override {
        double& lane = lane_of(task, task.lane);
        double start = lane;
        for (const Use& use : task.uses) {
            if (use.token >= 0) {
                tokens_.resize(std::max(std::ssize(tokens_), use.token + 1));
                start = std::max(start, use.writes ? tokens_[use.token].used : tokens_[use.token].written);
            }
        }
        lane = start + seconds_for(task);
        if (task.lane == Lane::download) {
            lane_of(task, Lane::upload) += (lane - start) * (1 - 1 / profile_.download_slowdown);
        } else if (task.lane == Lane::write && is_on_disk(task)) {
            lane_of(task, Lane::read) += lane - start; // one disk does both
        }
        for (const Use& use : task.uses) {
            if (use.token >= 0) {
                tokens_[use.token].used = std::max(tokens_[use.token].used, lane);
                tokens_[use.token].written = use.writes ? lane : tokens_[use.token].written;
            }
        }
        gpu_seconds_ = task.device == host ? gpu_seconds_ : std::max(gpu_seconds_, lane);
        compute_seconds_ = task.work.flops > 0 ? std::max(compute_seconds_, lane) : compute_seconds_;
        totals_.add(task);
    }

    Totals finish() override { return totals_; }
    double seconds() const { return std::ranges::max(lanes_); }
    double gpu_seconds() const { return gpu_seconds_; }
    double compute_seconds() const { return compute_seconds_; }

private:
    double& lane_of(const Task& task, Lane lane) {
        return lanes_[((task.rank * (plan_.gpus.size() + 1)) + task.device + 1) * lane_count +
                      static_cast<std::size_t>(lane)];
    }

    bool is_on_disk(const Task& task) const { return task.scratch || workload_.medium == Medium::disk; }

    double seconds_for(const Task& task) const {
        const auto bytes = static_cast<double>(task.bytes);
        const bool on_disk = is_on_disk(task);
        if (task.device == host && plan_.on_card.contains(task.tile)) {
            const auto passed =
                static_cast<double>(task.bytes + task.work.entries * size_of(workload_.shape.type));
            return task.lane == Lane::write ? 0 : profile_.host_pass_seconds + passed / card_rate(machine_);
        }
        switch (task.lane) {
        case Lane::compute:
            return task.device == host ? cpu_seconds(task.work) : gpu_seconds(task.work, task.device);
        case Lane::upload: return profile_.gpu_task_seconds + bytes / link_rate(task.device);
        case Lane::download:
            return profile_.gpu_task_seconds + profile_.download_slowdown * bytes / link_rate(task.device);
        case Lane::read:
            return bytes / (on_disk                                ? profile_.disk_read
                            : workload_.medium == Medium::ram_file ? profile_.ram_file_reads
                                                                   : first_touch(machine_));
        case Lane::write: return on_disk ? bytes / profile_.disk_write : bytes * memory_write_seconds();
        case Lane::check:
            return profile_.host_pass_seconds +
                   profile_.beside_copies * bytes / pass_rate(machine_, workload_.shape);
        case Lane::send: return bytes / profile_.network;
        default: return 0; // a receive ends with its send
        }
    }

    double link_rate(int device) const {
        const double link = machine_.gpus[device].link_bytes;
        const double of_host = host_rate(machine_) / static_cast<double>(plan_.gpus.size());
        return plan_.staging_threads == 0
                   ? profile_.pinned_link_share * link
                   : std::min({profile_.staged_link_share * link,
                               profile_.staged_bytes_a_thread * plan_.staging_threads, of_host});
    }

    /// For a byte of the result. Sorting columns early moves most of them twice.
    double memory_write_seconds() const {
        const double moves = !workload_.is_all_in_place() ? 1 : plan_.sorting == Sorting::early ? 2 : 0;
        return workload_.medium == Medium::ram_file && !plan_.maps_ram_output() ? 1 / profile_.ram_file_writes
                                                                                : moves / host_rate(machine_);
    }

    /// All cores count as one worker.
    double cpu_seconds(const Work& work) const {
        const Scalar type = workload_.shape.type;
        const double efficiency =
            static_cast<double>(plan_.width + 1) / static_cast<double>(plan_.width + 33);
        return profile_.cpu_task_seconds +
               work.flops * flop_weight(type) / (efficiency * machine_.cpu_flops * machine_.cpus) +
               (plan_.gpus.empty() ? 1 : profile_.beside_checks) *
                   static_cast<double>(work.entries * size_of(type)) / host_rate(machine_);
    }

    double gpu_seconds(const Work& work, int device) const {
        const StreamSetup& setup = plan_.gpus[device].setup;
        const double overhead =
            profile_.gpu_task_seconds +
            static_cast<double>(work.entries * size_of(setup.type)) / setup.rates.memory_bytes;
        const double pivoting = static_cast<double>(work.pivots) *
                                (profile_.gpu_seconds_a_pivot +
                                 profile_.gpu_seconds_a_pivot_row * static_cast<double>(setup.height));
        // A second stream hides some of what is not a product.
        return (work.flops - work.triangular) * paces_[device].product +
               work.triangular * paces_[device].triangle +
               (plan_.streams > 1 ? 0.7 * pivoting + overhead / 2 : pivoting + overhead);
    }

    struct Times {
        double written = 0;
        double used = 0;
    };

    const Workload& workload_;
    const Machine& machine_;
    const Profile& profile_;
    const Plan& plan_;
    std::vector<Pace> paces_;
    std::vector<double> lanes_;
    std::vector<Times> tokens_;
    double gpu_seconds_ = 0;
    double compute_seconds_ = 0;
    Totals totals_;
};

} // namespace

Simulation simulate(const Workload& workload, const Machine& machine, const Plan& plan, Checkpoint from) {
    const Index merged = tiles_to_merge(workload.shape, plan);
    const Plan walked = with_merged_tiles(workload.shape, plan, merged);
    const Tiling tiling(workload.shape, walked.width);
    Machine slower = machine; // each task stands for those of all its tiles and panels
    slower.profile.cpu_task_seconds *= static_cast<double>(merged * merged);
    slower.profile.gpu_task_seconds *= static_cast<double>(merged * merged);
    Clock clock(workload, slower, plan);
    const Profile& profile = machine.profile;
    // The scan leaves what it has read from a file in place. Kept factors have no scan.
    const auto loaded = [&](int operand) {
        return workload.is_in_place(operand) || (operand == 0 && workload.card != nullptr) ||
               (workload.medium != Medium::memory &&
                (operand > 0 || workload.shape.kind != Shape::Kind::substituting));
    };
    const bool scans_late = plan.late_scan_threads > 0;
    submit_sweeps(workload.sweeps(tiling), {from.sweep, from.position / merged},
                  {walked, tiling, clock, nullptr, loaded, scans_late, workload.result});

    const Shape& shape = workload.shape;
    const auto bytes =
        static_cast<double>(workload.result ? shape.operands[*workload.result].entries() * size_of(shape.type)
                                            : 0) /
        plan.ranks;
    const double scan =
        static_cast<double>((scans_late ? 0 : workload.scanned) * size_of(shape.type)) / plan.ranks *
        ((workload.card != nullptr ? 1 / card_rate(machine) : 0.8 / pass_rate(machine, shape)) +
         (workload.medium == Medium::disk       ? 1 / profile.disk_read
          : workload.medium == Medium::ram_file ? 1 / profile.ram_file_reads
                                                : 0));
    const double start = plan.gpus.empty() || machine.started ? 0 : profile.gpu_start_seconds;
    const double opening = plan.gpus.empty() ? 0
                           : machine.started ? profile.gpu_reopen_seconds
                                             : profile.first_task_seconds;
    const double pinned = plan.gpus.empty() ? 0 : static_cast<double>(pinned_bytes(workload, plan));
    const double pin =
        pinned / profile.pinning +
        (pinned > 0 ? pinned - static_cast<double>(workload.bytes_in(Workload::Home::in_place)) : 0) /
            first_touch(machine);
    const double ready = plan.resident && !plan.stores ? side_by_side(scan, pin + start, pin)
                                                       : start + side_by_side(scan, pin, pin);
    const double sorting =
        plan.sorting == Sorting::afterwards
            ? bytes / (workload.card != nullptr ? card_rate(machine) / 2 : host_rate(machine))
            : 0;
    const double unmap =
        workload.medium == Medium::ram_file && plan.maps_ram_output() ? bytes / profile.unmapping : 0;
    const double tail = clock.seconds() - clock.gpu_seconds() + sorting + unmap;
    const double unpin = pinned / profile.unpinning;
    const double mapped = unmap > 0 ? bytes / profile.populating + bytes / host_rate(machine) + unmap : 0;
    const double running = std::max(clock.gpu_seconds() + side_by_side(tail, unpin, unpin), mapped);
    const double afterwards = static_cast<double>(workload.written_afterwards * size_of(shape.type)) /
                              plan.ranks /
                              (workload.medium == Medium::disk       ? profile.disk_write
                               : workload.medium == Medium::ram_file ? profile.ram_file_writes
                                                                     : host_rate(machine));
    return {ready + opening + running + afterwards, clock.compute_seconds(),
            running - clock.compute_seconds(), clock.finish()};
}

} // namespace tileinv
