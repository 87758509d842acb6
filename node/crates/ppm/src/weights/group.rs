//! Weights that are fitted together, as a struct with a named field for each.

/// What is known of one field of a [`WeightGroup`].
pub(crate) struct Field {
    /// Its key in the table and in `/v1/model`. That is released.
    pub key: &'static str,
    /// Whether it weighs a vehicle's own trips, and so means nothing for a query that names no vehicle.
    pub is_personal: bool,
}

/// The default is the value before there is data.
pub(crate) trait WeightGroup: Copy + Default {
    const FIELDS: &[Field];

    /// In the order of the fields.
    fn values_mut(&mut self) -> Vec<&mut f64>;

    /// For slopes, which have one field for each weight.
    fn zero() -> Self;

    fn values(mut self) -> Vec<f64> {
        self.values_mut().into_iter().map(|value| *value).collect()
    }
}

/// Each line is `shared` or `personal`, a field, and its default. A field's key is the prefix and its name.
macro_rules! group {
    ($(#[$doc:meta])* pub(crate) struct $name:ident($prefix:literal) {
        $($(#[$field_doc:meta])* $whose:ident $field:ident = $default:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: f64,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl WeightGroup for $name {
            const FIELDS: &[$crate::weights::group::Field] =
                &[$($crate::weights::group::Field { key: concat!($prefix, stringify!($field)), is_personal: group!(@$whose) },)*];

            fn zero() -> Self {
                Self { $($field: 0.0,)* }
            }

            fn values_mut(&mut self) -> Vec<&mut f64> {
                vec![$(&mut self.$field,)*]
            }
        }
    };
    (@shared) => { false };
    (@personal) => { true };
}

pub(super) use group;
