// Functions whose names use as much of the mangling grammar as kernels do.
template <class...> struct list {
};
template <class T, T... values> struct constants {
};
template <bool, class T = void> struct when {
};
template <class T> struct when<true, T> {
    using type = T;
};
template <class T> struct traits {
    static constexpr int size = sizeof(T);
    using type = T;
};
enum class mode {
    fast,
    exact
};
typedef float float4 __attribute__((vector_size(16)));

namespace blas
{
struct [[gnu::abi_tag("v2")]] matrix
{
    int rows;
    matrix()
    {
    }
    template <class T> matrix(T, T)
    {
    }
    ~matrix()
    {
    }
    template <class T> operator T *() const
    {
        return nullptr;
    }
    template <class T> bool operator<(T) const &
    {
        return true;
    }
    template <class T> void operator()(T &&) &&
    {
    }
    int at(int) const volatile
    {
        return 0;
    }
};
namespace
{
template <class T, int n, mode m, bool b> void scale(const T *__restrict, T (&)[n], float4)
{
}
} // namespace
template <class... T> void each(T &&...)
{
}
template <class... T> void nested(list<T *...>, list<list<T, T>...>)
{
}
template <class T> auto sum(T a, T b) -> decltype(a + b * -a)
{
    return a;
}
template <class T> auto call(T t) -> decltype(t.at(sizeof(T)), static_cast<long>(t.rows))
{
    return 0;
}
template <class T> typename when<(traits<T>::size > 2 && !(sizeof(T) == 3))>::type wide(T)
{
}
template <class T, typename when<traits<T>::size == 4, int>::type = 0> void narrow(T)
{
}
template <int n> void sized(constants<int, n + 1, (n < 2 ? 1 : 2)>)
{
}
template <template <class> class F, class T> void apply(F<T>, typename F<T>::type)
{
}
template <void (*f)(int), int matrix::*m> void bound()
{
}
template <class T> T (*table(T (*)(T, ...), int (matrix::*)(int) const volatile))[2][3]
{
    return nullptr;
}
template <class... T> auto fold(T... t) -> decltype((t + ...))
{
    return 0;
}
void callback(int)
{
}
void plain(void (*)() noexcept, decltype(nullptr), char16_t, unsigned __int128, _Complex float)
{
}
} // namespace blas

template <class T> void launch(T value)
{
    struct local {
    };
    auto first = [](T, local) {};
    auto generic = [](auto &&x, auto...) { blas::each(x, [] {}); };
    first(value, {});
    generic(first, 1, 2L);
    blas::each(first, generic, local{});
}

void use()
{
    using namespace blas;
    matrix m, n(1, 2);
    double values[3];
    scale<double, 3, mode::exact, true>(values, values, float4{});
    each();
    each(m, 1, "text", constants<long, -1, 2>{}, constants<char, 'a'>{}, list<list<>>{});
    nested<int, char>({}, {});
    sum(1u, 2u);
    call(m);
    wide(1.0);
    narrow(1);
    sized<1>({});
    apply(traits<int>{}, 1);
    bound<callback, &matrix::rows>();
    table<int>(nullptr, &matrix::at);
    fold(1, 2);
    launch(1.0f);
    (void)static_cast<float *>(m);
    (void)(m < 1);
    matrix()(n);
}
