//! Complex numbers sixteen at a time, so that neighbouring bins or harmonics share one instruction.

use std::ops::{Add, Mul, Sub};

use fearless_simd::{f32x16, prelude::*};

pub const LANES: usize = 16;

/// Sixteen real numbers in memory.
pub type Lane = [f32; LANES];

/// Sixteen complex numbers in memory.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Packed {
    pub re: Lane,
    pub im: Lane,
}

/// Sixteen complex numbers in registers.
#[derive(Clone, Copy)]
pub struct Wide<S: Simd> {
    pub re: f32x16<S>,
    pub im: f32x16<S>,
}

/// Added to a power before dividing by it: far below any sound, yet its inverse cannot overflow.
pub const TINY: f32 = 1e-24;

impl Packed {
    pub const ZERO: Self = Self { re: [0.0; LANES], im: [0.0; LANES] };

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Wide<S> {
        Wide { re: load(simd, &self.re), im: load(simd, &self.im) }
    }
}

impl<S: Simd> Wide<S> {
    #[inline(always)]
    pub fn splat(simd: S, re: f32, im: f32) -> Self {
        Self { re: splat(simd, re), im: splat(simd, im) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, 0.0, 0.0)
    }

    #[inline(always)]
    pub fn pack(self) -> Packed {
        Packed { re: self.re.to_array(), im: self.im.to_array() }
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    /// `|self|²`.
    #[inline(always)]
    pub fn power(self) -> f32x16<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    /// The real part of `self · conj(other)`.
    #[inline(always)]
    pub fn dot(self, other: Self) -> f32x16<S> {
        self.re.mul_add(other.re, self.im * other.im)
    }

    /// The imaginary part of `self · conj(other)`.
    #[inline(always)]
    pub fn cross(self, other: Self) -> f32x16<S> {
        self.im.mul_sub(other.re, self.re * other.im)
    }

    #[inline(always)]
    pub fn scaled(self, factor: impl SimdInto<f32x16<S>, S> + Copy) -> Self {
        Self { re: self.re * factor.simd_into(self.re.simd), im: self.im * factor.simd_into(self.re.simd) }
    }

    /// `self + other · factor`.
    #[inline(always)]
    pub fn plus_scaled(self, other: Self, factor: impl SimdInto<f32x16<S>, S> + Copy) -> Self {
        Self { re: other.re.mul_add(factor, self.re), im: other.im.mul_add(factor, self.im) }
    }

    /// `self + left · right`.
    #[inline(always)]
    pub fn plus_product(self, left: Self, right: Self) -> Self {
        Self {
            re: left.re.mul_add(right.re, (-left.im).mul_add(right.im, self.re)),
            im: left.re.mul_add(right.im, left.im.mul_add(right.re, self.im)),
        }
    }
}

impl<S: Simd> Add for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mul for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { re: self.dot(other.conj()), im: self.cross(other.conj()) }
    }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, lane: &Lane) -> f32x16<S> {
    f32x16::load_array_ref(simd, lane)
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> f32x16<S> {
    f32x16::splat(simd, value)
}

/// The position of each lane of the `group`th sixteen.
#[inline(always)]
pub fn positions<S: Simd>(simd: S, group: usize) -> f32x16<S> {
    load(simd, &std::array::from_fn(|lane| lane as f32)) + (group * LANES) as f32
}

/// Mixes every value with the two that lie `NEAR` places away, each with the weight `side`.
/// `FAR` must be `LANES − NEAR`.
#[inline(always)]
pub fn blur<S: Simd, const NEAR: usize, const FAR: usize>(simd: S, values: &mut [Lane], side: f32) {
    let mut before = load(simd, &values[0]).reverse();
    for group in 0..values.len() {
        let own = load(simd, &values[group]);
        let after = match values.get(group + 1) {
            Some(lane) => load(simd, lane),
            None => own.reverse(),
        };
        let neighbours = before.slide::<FAR>(own) + own.slide::<NEAR>(after);
        values[group] = neighbours.mul_add(side, own * (1.0 - 2.0 * side)).to_array();
        before = own;
    }
}
