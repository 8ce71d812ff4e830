//! G.711, the telephone's sound: 8,000 samples a second, each a byte on a logarithmic scale.

pub(crate) const RATE: u32 = 8000;

const SIGN: u8 = 0x80;
const MU_BIAS: i32 = 0x84;
/// A-law inverts every other bit.
const A_MASK: u8 = 0x55;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Law {
    Mu,
    A,
}

impl Law {
    pub(crate) fn encode(self, samples: &[i16]) -> Vec<u8> {
        let code = match self {
            Self::Mu => to_mu,
            Self::A => to_a,
        };
        samples.iter().copied().map(code).collect()
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Vec<i16> {
        let sample = match self {
            Self::Mu => from_mu,
            Self::A => from_a,
        };
        bytes.iter().copied().map(sample).collect()
    }
}

/// Whether `bytes` are surely A-law. Under the wrong law a voice keeps its pitch, and is far rougher.
pub(crate) fn is_a_law(bytes: &[u8]) -> bool {
    roughness(&Law::Mu.decode(bytes)) > 1.5 * roughness(&Law::A.decode(bytes))
}

/// How much a waveform bends, for how much it moves.
fn roughness(samples: &[i16]) -> f32 {
    let (mut bends, mut moves) = (1.0, 1.0);
    for three in samples.array_windows() {
        let [before, at, after] = three.map(f32::from);
        bends += (after - 2.0 * at + before).abs();
        moves += (after - at).abs();
    }
    bends / moves
}

fn to_mu(sample: i16) -> u8 {
    let size = (i32::from(sample).abs() + MU_BIAS).min(i16::MAX.into());
    let segment = size.ilog2() - 7;
    let step = (size >> (segment + 3)) & 0x0f;
    let sign = if sample < 0 { SIGN } else { 0 };
    !(sign | (segment << 4) as u8 | step as u8)
}

fn from_mu(byte: u8) -> i16 {
    let (sign, segment, step) = parts(!byte);
    let size = ((((step << 3) + MU_BIAS) << segment) - MU_BIAS) as i16;
    if sign { -size } else { size }
}

fn to_a(sample: i16) -> u8 {
    let size = i32::from(sample).abs().min(i16::MAX.into());
    let segment = (size | 0x80).ilog2() - 7;
    let step = (size >> (segment.max(1) + 3)) & 0x0f;
    let sign = if sample < 0 { 0 } else { SIGN };
    (sign | (segment << 4) as u8 | step as u8) ^ A_MASK
}

fn from_a(byte: u8) -> i16 {
    let (sign, segment, step) = parts(byte ^ A_MASK);
    let size = match segment {
        0 => (step << 4) + 8,
        _ => ((step << 4) + 0x108) << (segment - 1),
    } as i16;
    if sign { size } else { -size }
}

fn parts(byte: u8) -> (bool, i32, i32) {
    let (segment, step) = ((byte >> 4) & 7, byte & 0x0f);
    (byte & SIGN != 0, segment.into(), step.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standards_own_values_hold() {
        assert_eq!(Law::Mu.encode(&[0, i16::MAX, i16::MIN]), [0xff, 0x80, 0x00]);
        assert_eq!(Law::Mu.decode(&[0xff, 0x80, 0x00]), [0, 32124, -32124]);
        assert_eq!(Law::A.encode(&[0, i16::MAX, i16::MIN]), [0xd5, 0xaa, 0x2a]);
        assert_eq!(Law::A.decode(&[0xd5, 0xaa, 0x2a]), [8, 32256, -32256]);
    }

    #[test]
    fn every_sample_comes_back_within_its_step() {
        let all: Vec<i16> = (i16::MIN..=i16::MAX).collect();
        for law in [Law::Mu, Law::A] {
            for (sample, back) in all.iter().zip(law.decode(&law.encode(&all))) {
                let allowed = sample.unsigned_abs() / 30 + 8;
                assert!(sample.abs_diff(back) <= allowed, "{law:?} {sample} {back}");
            }
        }
    }
}
