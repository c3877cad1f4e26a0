#include "runtime/planner/merged_tiles.hpp"

namespace tileinv {

Index tiles_to_merge(const Shape& shape, const Plan& plan) {
    constexpr Index quickly_walked = 1024;
    constexpr Index smallest_group = 16;
    Index group = plan.host_group;
    for (const Plan::Device& gpu : plan.gpus) {
        group = std::min(group, gpu.group);
    }
    return std::max<Index>(std::min(shape.tiles(plan.width) / quickly_walked, group / smallest_group), 1);
}

Plan with_merged_tiles(const Shape& shape, Plan plan, Index merged) {
    if (merged == 1) {
        return plan;
    }
    const Index before = shape.tiles(plan.width);
    plan.width *= merged;
    const Index after = shape.tiles(plan.width);
    const auto shrink = [&](Index& tiles) { tiles = tiles >= before ? after : ceil_div(tiles, merged); };
    for (Index* tiles : {&plan.host_group, &plan.batch}) {
        shrink(*tiles);
    }
    for (Plan::Device& gpu : plan.gpus) {
        shrink(gpu.group);
    }
    if (!plan.partners.empty()) {
        plan.partners = {after - ceil_div(shape.operands[2].columns, plan.width), after};
    }
    // The panels that stream past a group keep a few slots.
    const auto shrink_slots = [&](Index& slots) {
        slots = std::min({slots, ceil_div(slots, merged) + 4, after});
    };
    shrink_slots(plan.host_slots);
    for (Plan::Device& gpu : plan.gpus) {
        gpu.packed ? shrink(gpu.slots) : shrink_slots(gpu.slots);
        shrink_slots(gpu.pieces);
    }
    return plan;
}

} // namespace tileinv
