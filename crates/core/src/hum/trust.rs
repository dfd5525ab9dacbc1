//! Decides whether the reference may set the phase.
//!
//! A reference that is early, or on another clock, has the grid's phase at another time. The primaries'
//! gains then never hold still, and do better with a phase of their own.

/// The reference is barred when the gains have been unsteady for this many more hops than steady.
const PATIENCE_HOPS: u32 = 60;
/// For this long at first, as the cause may have been a passing one, and then ever longer.
const FIRST_BAR_HOPS: u32 = 400;
const BAR_GROWTH: u32 = 8;

#[derive(Default)]
pub struct Trust {
    unsteady_hops: u32,
    barred_hops: u32,
    last_bar_hops: u32,
}

impl Trust {
    /// Call once a hop. Returns whether the reference is trusted.
    pub fn review(&mut self, steady: bool) -> bool {
        if self.barred_hops > 0 {
            self.barred_hops -= 1;
        } else if steady {
            self.unsteady_hops = self.unsteady_hops.saturating_sub(1);
            self.last_bar_hops = self.last_bar_hops.saturating_sub(1);
        } else if self.unsteady_hops < PATIENCE_HOPS {
            self.unsteady_hops += 1;
        } else {
            self.last_bar_hops = FIRST_BAR_HOPS.max(self.last_bar_hops.saturating_mul(BAR_GROWTH));
            (self.barred_hops, self.unsteady_hops) = (self.last_bar_hops, 0);
        }
        self.barred_hops == 0
    }
}
