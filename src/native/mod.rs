//! The IR as machine code, through Cranelift. Nearly all of rowpump's `unsafe` is in this module.
//!
//! A value is three words, laid out as `Value` is. The common ops on the expected kinds are
//! inline; every other case calls `runtime`, which defines the answer and words the errors.
#![allow(unsafe_code)]

mod calls;
mod decimals;
mod edits;
mod emitter;
mod flow;
mod functions;
mod ops;
mod shortcuts;
mod variables;
mod words;

use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};

use self::calls::{Frame, Site};
use self::emitter::Emitter;
use crate::compile::Program;
use crate::compile::ir::{Definition, Expr, Phase, Var};
use crate::data::{Arena, Owned, Value};
use crate::runtime::Host;

/// Every generated function: it takes its arguments from `values`, and leaves its result there.
/// It returns false while the script unwinds.
type Entry = unsafe extern "C" fn(frame: *mut Frame, values: *mut Value) -> bool;

/// A compiled script.
pub(crate) struct Native<'p> {
    entries: Vec<(Phase, Entry)>,
    pieces: Vec<(&'p Definition, Entry)>,
    module: Option<JITModule>,
    /// What the code points to.
    _data: Data<'p>,
}

#[derive(Default)]
struct Data<'p> {
    #[expect(clippy::vec_box, reason = "the code holds their addresses")]
    sites: Vec<Box<Site<'p>>>,
    #[expect(clippy::vec_box, reason = "the code holds their addresses")]
    constants: Vec<Box<Owned>>,
    arena: Arena,
}

/// The functions that are being compiled together.
struct Compilation<'p> {
    program: &'p Program,
    module: JITModule,
    /// Those of `Code::functions`.
    functions: Vec<FuncId>,
    /// Those that are declared, and have no code yet.
    pending: Vec<(FuncId, Body<'p>)>,
    data: Data<'p>,
}

/// What one function is compiled from.
struct Body<'p> {
    /// `None` if any phase may call it.
    phase: Option<Phase>,
    /// The variables whose cells come before the arguments.
    captured: Vec<Var>,
    params: &'p [Var],
    expr: &'p Expr,
}

impl<'p> Compilation<'p> {
    fn declare(&mut self, body: Body<'p>) -> FuncId {
        let id = self.module.declare_anonymous_function(&signature(&self.module, 2));
        let id = id.expect("a function without a name conflicts with none");
        self.pending.push((id, body));
        id
    }

    fn declare_function(&mut self, Definition { params, body }: &'p Definition) -> FuncId {
        self.declare(Body { phase: None, captured: Vec::new(), params, expr: body })
    }

    /// Compiles what is declared, and the closures in that.
    fn finish(&mut self) -> Result<(), String> {
        let (mut context, mut scratch) = (self.module.make_context(), FunctionBuilderContext::new());
        while let Some((id, body)) = self.pending.pop() {
            context.func.signature = signature(&self.module, 2);
            let builder = FunctionBuilder::new(&mut context.func, &mut scratch);
            Emitter::new(builder, self, body.phase).function(&body);
            self.module.define_function(id, &mut context).map_err(|error| format!("{error:?}"))?;
            self.module.clear_context(&mut context);
        }
        self.module.finalize_definitions().map_err(|error| error.to_string())
    }
}

// SAFETY: once compiled, the module and the arena are only read by the code, until they are dropped.
unsafe impl Sync for Native<'_> {}

impl<'p> Native<'p> {
    /// An error says why this machine cannot run generated code.
    pub fn compile(program: &'p Program) -> Result<Self, String> {
        Self::with_pieces(program, &[])
    }

    /// Also compiles parts of the script as functions of their variables, for `run_piece`.
    pub fn with_pieces(program: &'p Program, pieces: &[&'p Definition]) -> Result<Self, String> {
        let (code, module, data) = (&program.script.inlined, new_module()?, Data::default());
        let mut compilation =
            Compilation { program, module, functions: Vec::new(), pending: Vec::new(), data };
        compilation.functions =
            code.functions.iter().map(|function| compilation.declare_function(function)).collect();
        let pieces: Vec<_> =
            pieces.iter().map(|piece| (*piece, compilation.declare_function(piece))).collect();
        let mut phases = Vec::new();
        for (phase, expr) in &code.phases {
            let body = Body { phase: Some(*phase), captured: Vec::new(), params: &[], expr };
            phases.push((*phase, compilation.declare(body)));
        }
        compilation.finish()?;
        let Compilation { module, data, .. } = compilation;
        // SAFETY: each function was compiled with the signature of `Entry`.
        let entry =
            |id| unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
        let entries = phases.into_iter().map(|(phase, id)| (phase, entry(id))).collect();
        let pieces = pieces.into_iter().map(|(piece, id)| (piece, entry(id))).collect();
        Ok(Self { entries, pieces, module: Some(module), _data: data })
    }

    /// Runs one phase. If it ends early, `host.exit` says why.
    ///
    /// The code relies on the row: it has the program's columns, with values of their kinds.
    #[inline]
    pub fn run<'a>(&'a self, phase: Phase, host: &mut Host<'a>) {
        let Some((_, entry)) = self.entries.iter().find(|(known, _)| *known == phase) else { return };
        let source = host.row.values.unwrap_or_default();
        assert!(phase != Phase::Row || source.len() == host.program.used_columns.len());
        assert!(host.dst.len() == host.program.outputs[0].columns.len());
        let mut result = Value::Null;
        // SAFETY: the row and `dst` have the lengths that the code was compiled for. What the code
        // puts into `dst` borrows from the host or from `self`, which both last for `'a`.
        unsafe { entry(&mut Frame::new(host, source), &mut result) };
    }

    /// The value of a piece. `None` if it ends early, or if an argument does not have its variable's type.
    pub fn run_piece<'a>(
        &'a self,
        index: usize,
        args: &[Value<'a>],
        host: &mut Host<'a>,
    ) -> Option<Value<'a>> {
        let ((piece, entry), program) = (self.pieces[index], host.program);
        let types = piece.params.iter().map(|param| &program.types.variables[param.0]);
        if args.len() != types.len() || !types.zip(args).all(|(ty, arg)| ty.admits(*arg, &program.inputs)) {
            return None;
        }
        assert!(host.dst.len() == program.outputs[0].columns.len());
        let values = host.context.arena.alloc_slice_fill_copy(args.len() + 1, Value::Null);
        values[..args.len()].copy_from_slice(args);
        // SAFETY: as in `run`. The arguments have the types that the code was compiled for.
        unsafe { entry(&mut Frame::new(host, &[]), values.as_mut_ptr()) }.then(|| values[0])
    }
}

impl Drop for Native<'_> {
    fn drop(&mut self) {
        if let Some(module) = self.module.take() {
            // SAFETY: `run` borrows `self`, so none of the code is running.
            unsafe { module.free_memory() };
        }
    }
}

fn new_module() -> Result<JITModule, String> {
    if cfg!(not(all(target_pointer_width = "64", target_endian = "little"))) {
        return Err("it needs a 64-bit little-endian processor".into());
    }
    let mut flags = settings::builder();
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_verifier", verify),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let isa = cranelift_native::builder()?
        .finish(settings::Flags::new(flags))
        .map_err(|error| error.to_string())?;
    Ok(JITModule::new(JITBuilder::with_isa(isa, default_libcall_names())))
}

/// A C function of `words` pointers or sizes that returns a bool.
fn signature(module: &JITModule, words: usize) -> Signature {
    let mut signature = module.make_signature();
    signature.params = vec![AbiParam::new(types::I64); words];
    signature.returns = vec![AbiParam::new(types::I8)];
    signature
}
