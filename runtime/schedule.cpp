#include "runtime/schedule.hpp"

namespace tileinv {

namespace {

/// Walks one sweep. Spans and indices here are positions in the sweep's order.
class Walk {
public:
    Walk(const ScheduleContext& context, Residency& residency, const Sweep& sweep, Index index, bool is_last)
        : plan_(context.plan), tiling_(context.tiling), residency_(residency), sweep_(sweep), index_(index),
          is_last_(is_last), panels_(tiling_.panels().end) {}

    void from(Index first) {
        if (sweep_.panels == Panels::none) {
            for_each_local({first, panels_}, [&](Index j) { end(j); });
            return;
        }
        for (const Span host_group :
             split({first, sweep_.tiles(tiling_).end}, plan_.host_group * plan_.ranks)) {
            const std::vector<Span> groups = gpu_groups(host_group);
            for (const Span pass : passes(host_group, groups.size() > 1)) {
                for (const Span group : groups) {
                    stream(pass.within({steps(group.begin).begin, steps(group.end - 1).end}), group);
                }
            }
            for_each_local(host_group, [&](Index j) { residency_.release_host(tile_at(j)); });
        }
    }

    /// With all tiles in place on several devices, the next sweep's work fills the waits for this one's
    /// panels, and each panel travels once.
    bool can_lead(const Sweep& next) const {
        return next.follows_closely && plan_.resident && !plan_.stores &&
               (plan_.ranks > 1 || plan_.gpus.size() > 1) && gpu_groups({0, panels_}).size() == 1;
    }

    void lead(Walk next) {
        const Span all{0, panels_};
        open(all, all);
        for (Index k = 0; k < panels_; ++k) {
            residency_.share(k, tiling_[k].rows);
            meet(k, all, k + 1 == panels_);
            next.meet(k, all, k + 1 == panels_);
        }
    }

private:
    using Panels = Sweep::Panels;

    Index tile_at(Index j) const { return sweep_.tile_at(tiling_, j); }
    Index panel_at(Index k) const { return sweep_.at(tiling_.panels(), k); }

    /// The panels that tile j meets. Meeting itself stands for its own step.
    Span steps(Index j) const {
        return {sweep_.panels == Panels::later ? j : 0, sweep_.panels == Panels::earlier ? j + 1 : panels_};
    }

    template <class Body>
    void for_each_local(Span span, const Body& body) {
        for (Index j = span.begin; j < span.end; ++j) {
            if (residency_.is_local(tile_at(j))) {
                body(j);
            }
        }
    }

    /// With no panel left to stream, finishing one tile after another lets the results leave early.
    bool finishes_in_order(Span group) const {
        return sweep_.panels == Panels::later && group.end == panels_ && plan_.ranks == 1 &&
               plan_.gpus.size() == 1 && plan_.on_card.empty();
    }

    /// Such a group needs no slots for panels, and the longer it is, the sooner the first results leave.
    std::vector<Span> gpu_groups(Span host_group) const {
        if (!finishes_in_order(host_group) || !plan_.resident || host_group.size() <= plan_.gpus[0].group) {
            return even_groups(host_group);
        }
        const Index last = host_group.end - (plan_.gpus[0].slots - 1);
        std::vector<Span> groups = even_groups({host_group.begin, last});
        groups.push_back({last, host_group.end});
        return groups;
    }

    /// The fewest runs of tiles that fit their GPUs, evened out so that the last is not starved by its
    /// panels.
    std::vector<Span> even_groups(Span host_group) const {
        const auto cut = [&](Index longest) {
            std::vector<Span> groups{{host_group.begin, host_group.begin}};
            std::vector<Index> counts(plan_.ranks * plan_.gpus.size());
            for (Index j = host_group.begin; j < host_group.end; ++j) {
                const bool needs_slot = !sweep_.on_host && !plan_.on_card.contains(tile_at(j));
                const int device = needs_slot ? plan_.owner_of(tile_at(j)) : host;
                const Index place = device * plan_.ranks + plan_.rank_of(tile_at(j));
                if (groups.back().size() == longest ||
                    (device != host && counts[place] == plan_.gpus[device].group)) {
                    groups.push_back({j, j});
                    std::ranges::fill(counts, 0);
                }
                ++groups.back().end;
                if (device != host) {
                    ++counts[place];
                }
            }
            return groups;
        };
        const std::vector<Span> greedy = cut(host_group.size());
        const Index round = plan_.ranks * std::max<Index>(std::ssize(plan_.gpus), 1);
        const std::vector<Span> even = cut(round_up(ceil_div(host_group.size(), std::ssize(greedy)), round));
        return even.size() == greedy.size() ? even : greedy;
    }

    /// The panels of each pass of a host group through the GPUs. Those of other groups come from disk, a
    /// batch at a time, and one batch joins the group's own.
    std::vector<Span> passes(Span host_group, bool several_groups) const {
        const Span all{steps(host_group.begin).begin, steps(host_group.end - 1).end};
        const Index batch = plan_.batch * plan_.ranks;
        if (!several_groups || plan_.resident) {
            return {all};
        }
        if (sweep_.panels == Panels::all) {
            return split(all, batch);
        }
        const Span joined = Span{host_group.begin - batch, host_group.end + batch}.within(all);
        std::vector<Span> found = split({all.begin, joined.begin}, batch);
        found.push_back(joined);
        std::ranges::copy(split({joined.end, all.end}, batch), std::back_inserter(found));
        return found;
    }

    void stream(Span panels, Span group) {
        if (finishes_in_order(group)) {
            residency_.take_turns(true); // or a second stream would bring tiles to their ends together
            for (Index j = group.begin; j < group.end; ++j) {
                for (Index k = j; k < panels_; ++k) {
                    step(k, j, k + 1 == panels_);
                }
            }
            residency_.take_turns(false);
            return;
        }
        open(group, panels);
        for (Index k = panels.begin; k < panels.end; ++k) {
            if (const Span readers = readers_of(k, group); !readers.empty() && plan_.ranks > 1) {
                residency_.share(panel_at(k), rows_read(k, readers));
            }
            meet(k, group, k + 1 == panels.end);
        }
    }

    /// No panel comes before the first, so it is finished before any streams past.
    void open(Span group, Span panels) {
        if (sweep_.panels == Panels::earlier && panels.contains(0) && group.begin == 0) {
            for_each_local({0, 1}, [&](Index j) { begin(j), end(j); });
        }
    }

    Span readers_of(Index k, Span group) const {
        return group.within(sweep_.panels == Panels::earlier ? Span{k + 1, panels_}
                            : sweep_.panels == Panels::later ? Span{0, k}
                                                             : group);
    }

    /// All that panel k does to a group.
    void meet(Index k, Span group, bool ends_pass) {
        for_each_local(readers_of(k, group), [&](Index j) { step(k, j, ends_pass); });
        for_each_local(group.within({k, k + 1}), [&](Index j) {
            sweep_.panels == Panels::later ? step(k, j, ends_pass) : residency_.release_gpu(tile_at(j));
        });
    }

    Span rows_read(Index k, Span readers) const {
        const Span first = sweep_.apply(panel_at(k), tile_at(readers.begin)).panel_rows;
        const Span last = sweep_.apply(panel_at(k), tile_at(readers.end - 1)).panel_rows;
        return {std::min(first.begin, last.begin), std::max(first.end, last.end)};
    }

    void step(Index k, Index j, bool ends_pass) {
        if (k == steps(j).begin) {
            begin(j);
        }
        if (k != j) {
            run(sweep_.apply(panel_at(k), tile_at(j)), panel_at(k), j);
        }
        // A panel is factored as soon as it can be, so that other devices do not wait for it.
        if (sweep_.panels == Panels::earlier ? k + 1 == j : k + 1 == panels_) {
            end(j);
        }
        if (ends_pass) {
            residency_.release_gpu(tile_at(j));
        }
    }

    void begin(Index j) {
        run(sweep_.before, j);
        if (sweep_.panels == Panels::later) {
            run(sweep_.own, j);
        }
    }

    void end(Index j) {
        if (sweep_.panels == Panels::earlier) {
            run(sweep_.own, j);
        }
        run(sweep_.after, j);
        if (is_last_) {
            residency_.deliver(tile_at(j));
        } else if (plan_.stores) {
            residency_.keep(index_, tile_at(j));
        } else if (sweep_.ends_on_host) {
            residency_.bring_home(tile_at(j));
        }
    }

    void run(const Sweep::Step& step, Index j) {
        if (step) {
            run(step(tile_at(j)), -1, j);
        }
    }

    void run(Codelet codelet, Index panel, Index j) {
        if (codelet.is_skipped()) {
            return;
        }
        codelet.tolerance = sweep_.tolerance;
        residency_.run(std::move(codelet), sweep_.on_host ? host : plan_.owner_of(tile_at(j)), panel,
                       tile_at(j));
    }

    const Plan& plan_;
    const Tiling& tiling_;
    Residency& residency_;
    const Sweep& sweep_;
    Index index_;
    bool is_last_;
    Index panels_;
};

} // namespace

void submit_sweeps(const Sweeps& sweeps, Checkpoint from, const ScheduleContext& context) {
    const Tiling& tiling = context.tiling;
    std::vector<Index> versions(tiling.count(), original);
    for (Index index = 0; index <= from.sweep && index + 1 < std::ssize(sweeps); ++index) {
        const Span all = sweeps[index].tiles(tiling);
        for (Index j = all.begin; j < (index < from.sweep ? all.end : from.position); ++j) {
            versions[sweeps[index].tile_at(tiling, j)] = index;
        }
    }
    Residency residency(context, std::move(versions));
    if (context.scans_late) {
        residency.scan_late();
    }
    const auto walk = [&](Index index) {
        return Walk(context, residency, sweeps[index], index, index + 1 == std::ssize(sweeps));
    };
    for (Index index = from.sweep; index < std::ssize(sweeps); ++index) {
        if (Walk own = walk(index); index + 1 < std::ssize(sweeps) && own.can_lead(sweeps[index + 1])) {
            own.lead(walk(++index));
        } else {
            own.from(std::max(sweeps[index].tiles(tiling).begin, index == from.sweep ? from.position : 0));
        }
    }
    residency.leave_gpus();
}

} // namespace tileinv
